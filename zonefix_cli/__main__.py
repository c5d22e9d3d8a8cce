from zonefix_cli.main import main

main()
