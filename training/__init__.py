"""The recipe for the miniature FLUX. See the model card in occtext/assets/mini-flux."""
