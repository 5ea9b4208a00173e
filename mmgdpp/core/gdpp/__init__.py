"""GDPP (Elfeki et al. 2019): the loss forms, the automatic weight and the regularizer."""
