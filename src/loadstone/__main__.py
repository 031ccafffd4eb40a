from loadstone.cli.main import main

main()
