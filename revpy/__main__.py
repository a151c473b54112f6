from revpy.cli import main

raise SystemExit(main())
