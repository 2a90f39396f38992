"""The first look: its varied sample, the themes in its notes, and making one a criterion."""
