"""What the test suites share. Nothing here uses clmath's own client code."""
