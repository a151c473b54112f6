"""The likelihood of many discrete characters on a tree that moves. `revpy.phylo.markov` has that of one."""
