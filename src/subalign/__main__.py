from subalign.cli import main

main()
