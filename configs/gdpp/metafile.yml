# The measured results are in the manual, which README.md links to.
Collections:
  - Name: GDPP
    Paper: 'GDPP: Learning Diverse Generations using Determinantal Point Processes'
    README: configs/gdpp/README.md

Models:
  - Name: dcgan-gdpp_cifar10
    In Collection: GDPP
    Config: configs/gdpp/dcgan-gdpp_cifar10.py
    Metadata:
      Training Data: CIFAR-10
  - Name: dcgan-gdpp_digits
    In Collection: GDPP
    Config: configs/gdpp/dcgan-gdpp_digits.py
    Metadata:
      Training Data: Digits
  - Name: dcgan-gdpp_folder
    In Collection: GDPP
    Config: configs/gdpp/dcgan-gdpp_folder.py
    Metadata:
      Training Data: Image directory
  - Name: dcgan-gdpp_mnist
    In Collection: GDPP
    Config: configs/gdpp/dcgan-gdpp_mnist.py
    Metadata:
      Training Data: MNIST
  - Name: dcgan-gdpp_stacked-mnist-wide
    In Collection: GDPP
    Config: configs/gdpp/dcgan-gdpp_stacked-mnist-wide.py
    Metadata:
      Training Data: Stacked MNIST
  - Name: dcgan-gdpp_stacked-mnist
    In Collection: GDPP
    Config: configs/gdpp/dcgan-gdpp_stacked-mnist.py
    Metadata:
      Training Data: Stacked MNIST
  - Name: mlp-gdpp_1200d
    In Collection: GDPP
    Config: configs/gdpp/mlp-gdpp_1200d.py
    Metadata:
      Training Data: 1200-D mixture
  - Name: mlp-gdpp_grid
    In Collection: GDPP
    Config: configs/gdpp/mlp-gdpp_grid.py
    Metadata:
      Training Data: 2-D grid
  - Name: mlp-gdpp_ring
    In Collection: GDPP
    Config: configs/gdpp/mlp-gdpp_ring.py
    Metadata:
      Training Data: 2-D ring
  - Name: pggan-gdpp_folder
    In Collection: GDPP
    Config: configs/gdpp/pggan-gdpp_folder.py
    Metadata:
      Training Data: Image directory
  - Name: projected-gdpp_folder
    In Collection: GDPP
    Config: configs/gdpp/projected-gdpp_folder.py
    Metadata:
      Training Data: Image directory
  - Name: projected-gdpp_folder-cpu
    In Collection: GDPP
    Config: configs/gdpp/projected-gdpp_folder-cpu.py
    Metadata:
      Training Data: Image directory
  - Name: stylegan2-gdpp_folder
    In Collection: GDPP
    Config: configs/gdpp/stylegan2-gdpp_folder.py
    Metadata:
      Training Data: Image directory
  - Name: vae-gdpp_cifar10
    In Collection: GDPP
    Config: configs/gdpp/vae-gdpp_cifar10.py
    Metadata:
      Training Data: CIFAR-10
  - Name: vae-gdpp_digits
    In Collection: GDPP
    Config: configs/gdpp/vae-gdpp_digits.py
    Metadata:
      Training Data: Digits
  - Name: vae-gdpp_folder
    In Collection: GDPP
    Config: configs/gdpp/vae-gdpp_folder.py
    Metadata:
      Training Data: Image directory
  - Name: vae-gdpp_stacked-mnist
    In Collection: GDPP
    Config: configs/gdpp/vae-gdpp_stacked-mnist.py
    Metadata:
      Training Data: Stacked MNIST
  - Name: wgangp-gdpp_folder
    In Collection: GDPP
    Config: configs/gdpp/wgangp-gdpp_folder.py
    Metadata:
      Training Data: Image directory
