from faithchain.cli import main

main()
