"""A study's plan: what the raters' hours buy, and starting each stage when its turn comes."""
