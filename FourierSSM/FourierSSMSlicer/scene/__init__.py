"""Where the library's arrays, in LPS, meet Slicer's nodes, in RAS."""
