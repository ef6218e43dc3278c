# Squares for small residuals, absolute values for large ones.
kind: huber
threshold: auto  # in the target's units; auto follows the noise
