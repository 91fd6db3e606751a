"""Crossward beside pfl, Opacus and a plain PyTorch loop, on the same work.

    make bench [ONLY=mlp,linear,cnn,dp] [ROUNDS=2] [FUSED=1]

The peers' modules also run in pfl's own environment, which has neither Crossward nor pandas.
"""
