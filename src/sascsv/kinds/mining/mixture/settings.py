"""What the config may say of a mixture."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import Field, model_validator

from sascsv.core.settings import ONE_OR_MORE, Names
from sascsv.kinds.mining.base import MiningQuery

Counts = Annotated[list[Annotated[int, Field(ge=1, le=10)]], ONE_OR_MORE]


class MixtureSettings(MiningQuery):
    suppress_below: int | None = None
    """Refused, because a coefficient can be one person's value."""
    response: str
    """The column to model."""
    family: Literal["normal", "poisson", "binomial"] = "normal"
    """The distribution of each component."""
    covariates: Names = Field(default_factory=list)
    """Columns of numbers. Each component has its own coefficients for them."""
    trials: int | str | None = Field(default=None, union_mode="left_to_right")
    """For binomial: the number of trials, or the column that holds it."""
    exposure: str | None = None
    """For Poisson: a column that the mean is proportional to, such as months enrolled."""
    components: Counts = Field(default_factory=lambda: [1, 2, 3, 4], min_length=1)
    """The numbers of components to try. The one with the lowest BIC is chosen."""
    membership: bool = False
    """Makes the result the input's rows, each with its component and probabilities."""
    seed: int = Field(default=0, ge=0)
    """Seeds the starting values, and the sample on which they are tried."""
    starts: int = Field(default=10, ge=1)
    """How many starting values to try for each number of components."""
    max_iterations: int = Field(default=200, ge=1)
    """The most passes over the rows that one fit may take."""

    @model_validator(mode="after")
    def _fits_together(self) -> MixtureSettings:
        if (self.family == "binomial") != (self.trials is not None):
            raise ValueError("family: binomial needs trials, and no other family takes it")
        if isinstance(self.trials, int) and self.trials < 1:
            raise ValueError("trials must be at least 1")
        if self.exposure and self.family != "poisson":
            raise ValueError("only family: poisson takes exposure")
        if self.threshold:
            raise ValueError(
                "a mixture cannot take suppress_below, because a coefficient can be one person's "
                "value. Remove that key, and check the fit yourself before you publish it"
            )
        return self

    @property
    def candidates(self) -> list[int]:
        return sorted(set(self.components))
