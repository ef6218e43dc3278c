"""What a fit minimises: a loss and a penalty, under constraints."""
