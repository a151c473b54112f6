"""Rate matrices of continuous-time Markov chains."""
