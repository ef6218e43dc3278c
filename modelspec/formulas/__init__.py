"""Formulas as graphs: those that users type, and those that fitted terms give."""
