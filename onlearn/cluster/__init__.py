"""Many daemons, each with a share of the models. Only `actor` and `placing` import Ray."""
