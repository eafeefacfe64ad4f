"""What each column contributes to a row's log-odds, and the reasons for a decision."""
