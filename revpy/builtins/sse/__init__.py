"""State-dependent speciation and extinction: dnCDBDP, its methods and its monitors."""
