"""The networks in torch, for training them and for running them on a GPU. Loaded on demand."""
