"""One reader for each published file layout. Each is imported only when its set is loaded."""
