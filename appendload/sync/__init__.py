"""The one command that a scheduler needs: run, materialize, check, publish and alert."""
