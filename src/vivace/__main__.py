from vivace.cli import main

main()
