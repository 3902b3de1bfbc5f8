from kernelfeed_cli.main import main

main()
