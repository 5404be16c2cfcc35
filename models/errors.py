"""The faults that are a user's to mend. Each message names the cause."""


class InputError(ValueError):
    """A picture, option, data set or checkpoint that cannot be used."""


class CheckpointError(InputError):
    pass


class DatasetError(InputError):
    pass


class NotAnImageError(InputError):
    """The bytes are in none of the accepted picture formats."""


class DamagedImageError(InputError):
    """The bytes claim to be a picture, but its pixels cannot be read."""


class LimitError(InputError):
    """The input is larger than a stated limit."""


class MissingExtraError(InputError):
    """The work needs packages that the plain install leaves out."""
