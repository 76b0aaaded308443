from surgscribe.cli import main

main()
