from lorimer.cli import main

main()
