"""A project to look around in: scripted chatbots, real scorers, simulated raters."""
