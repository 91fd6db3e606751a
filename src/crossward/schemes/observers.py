"""Who sees which models while a scheme trains. All observers follow the protocol."""

from crossward.protocol.audit import Observers

OUTSIDER: Observers = {"outsider": ()}

# A site's model is scored on that site's patients only. So the server, who sees every site's
# model, and a coalition of all other sites, who work it out by subtraction, are the same threat.
AVERAGED_EVERY_ROUND: Observers = OUTSIDER | {
    "insider": ("before", "others step"),
    "coalition": ("before", "local step"),
    "server": ("before", "local step"),
    "server_secure": ("before",),
}
AVERAGED_ONCE: Observers = OUTSIDER | {
    "insider": ("others",),
    "coalition": ("local",),
    "server": ("local",),
    "server_secure": (),
}
# Single sites' models cannot be masked, so the two below have no `server_secure`.
PASSED_ROUND: Observers = OUTSIDER | {
    "insider": ("local",),
    "coalition": ("local", "local step"),
    "server": ("local", "local step"),
}
HANDED_OVER_ONCE: Observers = OUTSIDER | dict.fromkeys(
    ("insider", "coalition", "server"), ("local",)
)
# The other observers of `newton` are not measured.
CURVATURE_SENT: Observers = OUTSIDER | {"server": ("local", "leverage")}
