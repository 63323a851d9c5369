"""Out-of-fold scores and the jobs that produce them."""
