"""Every number that shapes the boosted fit. Each was tuned by trial unless it says "theory".

Losses are in nats, summed over rows. Variances are in squared log odds.
"""

from dataclasses import dataclass

FIXED_POINT_ITERATIONS = 20  # for the size of a bin, and for the Hessian's discount

# Bins and levels
HISTOGRAM_RESOLUTION = 1024  # steps in each unit of ln|x|: about three significant digits
OVERFULL_BUCKET = 3  # times its share of the rows; the histogram is then made again, unrounded
MIN_CUT_GAIN = 6  # the entropy that an extra edge must remove, plus one for each class
MAX_Z_SCORE = 4  # of a bin's mean value
SPARE_BIN_DIVISOR = 3  # values keep a bin each until they outnumber the bins by a third
ENTROPY_GROUP_DIVISOR = 4  # a quarter of a number's groups in a pair are cut by entropy
MIN_LEVEL_ROWS = 1.5  # a rarer level is pooled
MAX_CASE_LEVELS = 40  # up to this many are coded by a CASE; more need a join

# The sample
MIN_EFFECTIVE_ROWS = 200  # so that a short table of large counts is not taken for a few rows
VALIDATION_STRIDE, MIN_ROWS_TO_VALIDATE = 5, 100  # every fifth row, from 100 rows up
MAX_WEIGHT_TO_VALIDATE = 3  # in independent rows, on average

# Copies of a row
NO_COINCIDENCE, MAX_COMPARED_COLUMNS = 1e-12, 64  # columns are compared until either is reached
MAX_OCCUPANCY_OF_COPIES = 0.3  # the kinds of row seen, as a share of those that there could be
MAX_MIXED_COPIES = 0.15  # groups with two labels, as a share of those that chance would give
OUTLYING_GROUPS, MIN_COPIES = 0.01, 1.25

# Bases
PRIOR_VARIANCES = {
    "level": 0.5,
    "line": 0.5,
    "curve": 0.15,
    "step": 0.015,
    "broad": 0.1,
    "fine": 0.1,
}
TERMS_AT_FULL_VARIANCE = 24  # more columns start with a share of those variances
MAX_DENSE_CODES = 64  # with more levels, each has a free weight and no matrix is formed
MAX_RANKS = {"level": MAX_DENSE_CODES, "line": 2, "curve": 24, "step": 130}
CURVE_AMPLITUDE, CURVE_LENGTH_SCALE = 2, 2  # of the exponential kernel
BROAD_LINE_SHARE, FINE_STEP_SHARE = 0.5, 0.3  # how a number's kernels are mixed in a pair
IDF_OFFSET = 0.5  # so that a word which is in every text may still have a weight
MAX_TEXT_VARIANCE, SHORT_TEXT = 40, 12  # at the start, shared by its words or by at least so many
MIN_TEXT_SHARE = 1e-3  # of that variance

# Learning the prior variances
MIN_VARIANCE, MAX_VARIANCE, VARIANCE_UPDATES = 1e-5, 100, 2
HYPERPRIOR_TERMS = 3  # how many terms PRIOR_VARIANCES counts for, in the mean over terms
HYPERPRIOR_WEIGHT = 0.5  # how many coefficients that mean counts for
TYPICAL_ROW_HESSIAN = 0.125  # p(1 - p) of an uncertain row; theory bounds it by 1/4
MIN_HESSIAN_DISCOUNT, MAX_DISCOUNT_CLASSES = 0.02, 16
LOG_SCALE_VARIANCES = {"column": 0.5, "pair": 0.5, "text": 2.0}  # of the validated factor
MAX_LOG_SCALE = 1.5  # in one step
MAX_PENALTY_FALL = 5  # as a factor, when the validation rows join; it is usually under 1.5

# L-BFGS
START_SMOOTHING = 1  # theory: Laplace's, for the naive Bayes tables that the fit starts from
DAMPING_EXPONENT = 0.5  # terms overlap, so the start and first step shrink by their number to this
STEPS_PER_CYCLE, FINAL_STEPS, STEPS_PER_PRECONDITIONER = 6, 6, 6
FIRST_TOLERANCE, TOLERANCE = 1e-2, 2e-3  # as shares of the objective
# A last step needs no pass if it promises under this share, and moves no weight further than that.
MAX_UNCHECKED_GAIN, MAX_UNCHECKED_CHANGE = 1e-2, 1.0
ABSOLUTE_TOLERANCE = 0.02
MAX_WEIGHT_CHANGE, BACKTRACKING = 5.0, 0.5  # in one step; the step size's factor after a bad one
MIN_SECANT_CHANGE = 1e-4  # a smaller change of weights shows only rounding in the gradient
HESSIAN_FLOOR, INTERCEPT_DAMPING = 1e-6, 0.1  # added to each cell's Hessian, and the intercept's
MAX_SCORE = 100  # theory: no fit comes near, and some engines refuse an overflow or an underflow

# Choosing terms
PAIR_ROUNDS, MIN_SHARE_FOR_MORE_PAIRS = 3, 0.01  # of the validation loss, gained by the last round
SCREENING_VARIANCES = tuple(10 ** (power / 2) for power in range(-6, 2))
SHORTLIST = 3  # times the pairs that are wanted: those that a rough screening passes on
ROUGH_RANK = 10  # of each side, in that screening
SCREENING_RANKS = (8, 20)  # of a pair's broad and fine components
PAIR_RANKS, MANY_CLASS_PAIR_RANKS = (10, 54), (12, 36)
MIN_PAIR_GAIN, MIN_UNVALIDATED_PAIR_GAIN = 0.5, 2  # in log marginal likelihood
MIN_PAIR_SHARE_OF_LOSS = 1e-4
MIN_VALIDATION_GAIN, MIN_VALIDATION_SHARE = 1.5, 0.001  # their sum justifies a larger model
MAX_LATER_HARM = 1  # that a term may do on later rows; less is mostly chance
MIN_LASTING_LOSS = 30  # with less, the later rows hold under ten or so of the rarer class
LASTING_ALLOWANCE = 0.05  # the share of their loss that dropping the others may cost

# Blending
MAX_NAIVE_SHARE = 0.9  # of the weights, if naive Bayes fits the rows as well
MAX_LEAD_TO_BLEND = 1.5  # in multiples of the lead that chance gives the fit

# Size. Twice the weights must save this share of the loss. On a flat table log loss comes first.
DOUBLING_COST, FLAT_DOUBLING_COST = 0.004, 0.0002
TERM_WEIGHTS = 10  # a term is one more thing to read and compute, and costs so many more weights
MIN_TERM_GAIN, MIN_TERM_SHARE = 0.5, 3e-4  # noise saves less than both; the share is of the loss
SMALL_MODEL = 30  # weights, which every model is taken to have, so that a tiny one gains little
LARGE_MODEL = 1_000  # weights; past so many, one more gets no cheaper
PRICES, PRICE_STEP = 4, 3  # at most so many prices are tried, each so many times the last
HOPELESS_DOUBLINGS = 2  # no higher one is tried once a price is worse than the best by so many
MAX_RISE = 0.005  # the share of the loss that a higher price may cost, however much it saves
LASTING_SHARE = 0.25  # of what a larger model saves in training, which is taken to hold on new rows
PAIR_MERGING_SWEEPS = 2  # over both sides
MERGING_ROUNDS, MERGING_STEPS = 3, 4  # of merging bins, and of fitting what is left
MIN_RISE = 1e-3  # in log odds; neighbours in a direction that differ by less are merged
ISOTONIC_SWEEPS = 4  # along each side of a pair

# Round edges
# The share of the smaller bin beside it that an edge may move past; and that with `max_bins`.
MAX_SHIFT_OF_BIN, MAX_ASKED_SHIFT_OF_BIN = 0.25, 0.5
MIN_SHARP_GAIN = 0.01  # for each row of the bins beside it: such an edge stays where it is

# Limits on the work. A "slot" is one column for one class.
MAX_CLASSES, MAX_SLOTS, FEW_CLASSES = 200, 20_000, 6
MAX_COLUMNS, FITTED_SLOTS, SPARE_COLUMNS = 200, 2_500, 20
FINE_BUCKETS, COARSE_BUCKETS, FINE_BUCKET_SLOTS = 128, 32, 1_000
FINE_BINS, COARSE_BINS, FINE_BIN_SLOTS = 32, 12, 600
DETAILED_ROWS, DETAILED_ROWS_A_COLUMN = 8_000, 500
MIN_LEVELS, MAX_LEVELS, MAX_LEVEL_WEIGHTS = 16, 2_000, 400_000
TWO_CLASS_GROUPS, FEW_CLASS_GROUPS, MANY_CLASS_GROUPS = 16, 12, 8
MIN_NEW_PAIRS, MAX_NEW_PAIRS, NEW_PAIRS_PER_CLASS, NEW_PAIR_SLOTS = 16, 60, 2, 2_000
MIN_ROWS, MAX_ROWS, PASS_COST = 20_000, 200_000, 10e6  # cost is rows times terms
EXPECTED_PAIRS, SCORES_PER_COST = 16, 8  # eight more scores cost as much as one more term
MAX_WORDS, MAX_WORD_WEIGHTS = 20_000, 100_000
MAX_LISTED_SCORES, MAX_LIST_COMPARISONS = 5, 500_000  # past these, lists are the slower way
MIN_PAIRED, MAX_PAIRED, SCREENING_COST, SCREENING_SLOTS = 8, 32, 50e6, 4_000


def least_gain(validation_loss: float) -> float:
    """The fall in validation loss that justifies a larger model."""
    return MIN_VALIDATION_GAIN + MIN_VALIDATION_SHARE * validation_loss


@dataclass(frozen=True)
class Budget:
    """How fine the model may be, for a table of this shape."""

    features: int
    classes: int
    source_rows: int
    words_per_row: float = 0

    @property
    def scores(self) -> int:
        """Of two classes, only the second needs a score."""
        return 1 if self.classes == 2 else self.classes

    @property
    def columns(self) -> int:
        return min(self.features, MAX_COLUMNS, FITTED_SLOTS // self.classes + SPARE_COLUMNS)

    @property
    def detail(self) -> int:
        """A long, narrow table can place twice as many edges."""
        is_long = self.source_rows >= max(DETAILED_ROWS, DETAILED_ROWS_A_COLUMN * self.columns)
        return 2 if is_long and self.classes <= FEW_CLASSES else 1

    @property
    def buckets(self) -> int:
        if self.features * self.classes > FINE_BUCKET_SLOTS:
            return COARSE_BUCKETS
        return FINE_BUCKETS * self.detail

    @property
    def bins(self) -> int:
        return (
            FINE_BINS * self.detail
            if self.columns * self.classes <= FINE_BIN_SLOTS
            else COARSE_BINS
        )

    @property
    def levels(self) -> int:
        return max(MIN_LEVELS, min(MAX_LEVELS, MAX_LEVEL_WEIGHTS // (self.features * self.classes)))

    @property
    def words(self) -> int:
        return min(MAX_WORDS, MAX_WORD_WEIGHTS // self.scores)

    @property
    def groups(self) -> int:
        """On each side of a pair."""
        if self.classes > FEW_CLASSES:
            return MANY_CLASS_GROUPS
        return (TWO_CLASS_GROUPS if self.classes == 2 else FEW_CLASS_GROUPS) * self.detail

    @property
    def new_pairs(self) -> int:
        wanted = max(MIN_NEW_PAIRS, NEW_PAIRS_PER_CLASS * self.classes)
        return min(wanted, MAX_NEW_PAIRS, NEW_PAIR_SLOTS // self.classes)

    @property
    def rows(self) -> int:
        cells = self.columns + EXPECTED_PAIRS + self.words_per_row
        rows = PASS_COST / cells / (1 + self.scores / SCORES_PER_COST)
        return max(MIN_ROWS, min(MAX_ROWS, int(rows)))

    def paired_columns(self, rows: int) -> int:
        """How many columns may be tried against each other in one query."""
        pairs = SCREENING_COST / rows / (1 + self.scores / SCORES_PER_COST)
        columns = (2 * min(pairs, SCREENING_SLOTS / self.scores)) ** 0.5
        return max(MIN_PAIRED, min(MAX_PAIRED, int(columns)))
