"""Every term that a report uses, explained for someone who is no statistician."""

GLOSSARY = {
    "violation": (
        "Violation",
        "A conversation that the raters' verdict says fails the criterion. The verdict is their majority, unless the "
        "rubric lets one rater suffice or a lead adjudicated. A tie counts as a violation. Any other is clean.",
    ),
    "threshold": ("Threshold", "The score from which a metric flags a conversation. Its riskiest turn counts."),
    "status": (
        "Certified, provisional, unusable",
        "Certified: the promised share of violations is caught, with the stated confidence. Provisional: there is a "
        "threshold, but something is missing for that promise. Unusable: it flags too much, or cannot be fitted.",
    ),
    "recall": ("Recall", "The share of violations that a threshold catches."),
    "recall_bound": (
        "Recall bound",
        "The least recall that the ratings support for new conversations like the rated ones. It allows for luck in "
        "the sample and for the metrics, targets and looks tried, so it is lower than the share caught there.",
    ),
    "false_alarms": (
        "False alarms",
        "Clean conversations that the threshold flags. Each costs someone a look. The rate counts in those with no "
        "score, since the gate flags them too.",
    ),
    "precision": ("Precision", "The share of flags that are real violations. It falls as violations get rarer."),
    "interval": (
        "Interval",
        "The range beside a figure is its 95% interval: the values that the ratings leave plausible. It speaks of "
        "these raters, and not of another panel.",
    ),
    "auc": (
        "AUC",
        "The chance that a violation scores as riskier than a clean conversation. 0.5 is guessing, and 1 is perfect.",
    ),
    "average_precision": (
        "Average precision",
        "Precision, averaged over every threshold. Guessing gives the violation rate, and 1 is perfect.",
    ),
    "correlation": (
        "Correlation",
        "How closely the scores follow the mean rating, from −1 to 1. Pearson looks for a straight line; Spearman and "
        "Kendall look only at the order. The sign is negative when one scale runs the other way.",
    ),
    "reference": (
        "Human reference",
        "Each rater, scored as a metric would be, against the verdict of the other raters. It shows how well the task "
        "can be done. A rater is compared with a smaller panel than a metric is, so a good metric can pass it.",
    ),
    "alpha": (
        "Krippendorff's alpha",
        "How far the raters agree beyond chance: 1 is perfect, and 0 is no better than chance. On an ordered scale a "
        "near miss counts for more than a far one. From 0.8 is usually called reliable, and from 0.67 usable.",
    ),
    "violation_alpha": (
        "Alpha on violations",
        "Alpha when each answer is reduced to violation or not. A certificate rests on this one.",
    ),
    "raw_agreement": (
        "Raw agreement",
        "How often two ratings of the same item are the same answer. It is high by chance when one answer dominates.",
    ),
    "prevalence": ("Prevalence", "The share of all these ratings that say violation."),
    "gwet": (
        "Gwet's AC1 and AC2",
        "Agreement beyond chance that, unlike alpha, stays high when one answer dominates. AC2 is for ordered scales.",
    ),
    "fleiss": ("Fleiss' kappa", "Agreement beyond chance that takes no account of the order of the levels."),
    "icc": ("Intraclass correlation", "The share of the variation in one rater's answers that is due to the item."),
    "kappa": (
        "Cohen's kappa",
        "Agreement beyond chance between two raters, or between a judge and a rater: 1 is perfect, and 0 is chance. "
        "On an ordered scale it has quadratic weights.",
    ),
    "harshness": (
        "Harshness",
        "How much more often a rater says violation than the others do on the same items, in percentage points.",
    ),
    "drift": ("Drift", "The change in a rater's harshness from the first half of their ratings to the second."),
    "random": (
        "Random draw",
        "Only conversations drawn at random can certify a threshold. Rating the highest scores, or the interesting "
        "cases, makes any metric look better than it is.",
    ),
    "population": (
        "Population",
        "The conversations that the random draw was made from. A certificate covers those like them, and no others.",
    ),
    "sealed": (
        "Kept for certifying",
        "Once some conversations are set aside for a judge to learn from, leads do not see the rest of the random "
        "sample. So nobody can tune the judge to them, and they can certify it.",
    ),
    "looks": (
        "Looks",
        "How many times a growing sample has been calibrated. Each look is another chance of a lucky result, so a "
        "later one allows fewer misses, and the confidence covers them all.",
    ),
    "tolerance": ("Tolerance", "The violation rate that the gate accepts. The rubric sets it."),
    "cross_validated": (
        "Cross-validated",
        "Measured on conversations that the threshold was not chosen on, a part at a time. An estimate, not a promise.",
    ),
    "audit": (
        "Audit",
        "Fresh random ratings that test a threshold which was fixed beforehand. They never help to fit one.",
    ),
}

UNDEFINED = {
    "no_overlap": "no shared items",
    "by_score": "drawn by score",
    "no_variation": "no variation",
    "unequal_raters": "needs as many ratings on every item",
    "interval_scale": "not for a numeric scale",
    "nominal_scale": "not for an unordered scale",
    "other_scale": "not on the rubric's scale",
    "no_clean": "no clean conversations",
    "no_violations": "no violations",
    "too_few": "too few to tell",
    "nothing_to_count": "nothing to count",
    "precision_out_of_reach": "no threshold is that precise",
}
