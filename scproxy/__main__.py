from scproxy.cli import main

main()
