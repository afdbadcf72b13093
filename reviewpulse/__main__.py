from reviewpulse.cli import main

main()
