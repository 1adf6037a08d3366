"""Finding neighbours: input checks, metrics, engines and threads. Nothing here knows labels."""
