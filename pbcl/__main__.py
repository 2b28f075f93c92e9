from pbcl.cli import main

raise SystemExit(main())
