"""The membership audit: from summed histograms of attack scores to risk figures."""
