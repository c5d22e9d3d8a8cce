"""The things that a person can do for a pod, each as a `Step`: advice, its commands, and its changes to a state.

`search.cure` puts steps together. It picks the node that is nearest to suiting the pod, removes one obstacle after
another in a fork of the state, and fits the pod again after each, so what it offers has been tried on the model.
"""
