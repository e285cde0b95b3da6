from appendload.cli import main

main()
