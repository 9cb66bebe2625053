"""From labelled cases to shapes whose points correspond, by Berg's Fourier stack or by Lötjönen's registration."""
