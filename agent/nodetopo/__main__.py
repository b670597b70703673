from nodetopo.cli.main import main

raise SystemExit(main())
