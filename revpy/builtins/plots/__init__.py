"""Plots of traces, trees and fits."""
