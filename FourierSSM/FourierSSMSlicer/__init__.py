"""FourierSSM inside Slicer: `panel` calls `logic`, which joins FourierSSMLib to the scene through `scene`."""
