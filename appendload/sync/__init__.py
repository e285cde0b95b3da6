"""Whatever strings several jobs together: `sync`, a whole run, and what each command that writes does around it."""
