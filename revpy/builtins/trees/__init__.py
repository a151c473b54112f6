"""Taxa, clades, trees and their summaries."""
