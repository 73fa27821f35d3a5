from snugpack.cli.main import main

main()
