"""Figures of traces, trees and fits. These modules import Matplotlib, so import them only when a plot is asked for."""
