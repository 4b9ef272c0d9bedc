//! Why a controller sweeps: it gives each watch its whole cache again, to make up for events that may have been lost.

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum SweepReason {
    Parked,
    Overflow,
    CatchUp,
    /// The cluster has begun to serve a kind in a watch's `reads`, or has allowed one more of its namespaces.
    Read,
    /// `onSwap: all`.
    Swap,
    Operator,
    /// A standby has won the Lease.
    Takeover,
}

impl SweepReason {
    pub const ALL: [Self; 7] =
        [Self::Parked, Self::Overflow, Self::CatchUp, Self::Read, Self::Swap, Self::Operator, Self::Takeover];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Parked => "parked",
            Self::Overflow => "overflow",
            Self::CatchUp => "catch-up",
            Self::Read => "read",
            Self::Swap => "swap",
            Self::Operator => "operator",
            Self::Takeover => "takeover",
        }
    }

    /// Whether the controller starts such a sweep by itself. Those sweeps are rate-limited.
    pub fn is_automatic(self) -> bool {
        !matches!(self, Self::Swap | Self::Operator | Self::Takeover)
    }
}
