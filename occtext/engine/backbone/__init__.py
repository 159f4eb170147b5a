"""What every image model has in common, and what each must supply. `flux1` and `z_image` do."""
