"""Shares on any page, rounded as they are in sentences."""

from django import template

from annotate.kit import words

register = template.Library()
for write in (words.percent, words.at_least, words.at_most, words.percent_range, words.setting, words.share_of):
    register.filter(write)
register.filter(words.hours)
