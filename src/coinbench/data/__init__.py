"""Datasets: their files, where those come from, and how prices and sentiment line up."""
