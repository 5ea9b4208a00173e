# The measured results are in the manual, which README.md links to.
Collections:
  - Name: LD-GAN
    Paper: 'Linear Discriminant Generative Adversarial Networks'
    README: configs/ldgan/README.md

Models:
  - Name: ldgan-cond_digits
    In Collection: LD-GAN
    Config: configs/ldgan/ldgan-cond_digits.py
    Metadata:
      Training Data: Digits
  - Name: ldgan-cond_folder
    In Collection: LD-GAN
    Config: configs/ldgan/ldgan-cond_folder.py
    Metadata:
      Training Data: Image directory
  - Name: ldgan-cond_mnist
    In Collection: LD-GAN
    Config: configs/ldgan/ldgan-cond_mnist.py
    Metadata:
      Training Data: MNIST
  - Name: ldgan-gdpp_digits
    In Collection: LD-GAN
    Config: configs/ldgan/ldgan-gdpp_digits.py
    Metadata:
      Training Data: Digits
  - Name: ldgan-gdpp_folder
    In Collection: LD-GAN
    Config: configs/ldgan/ldgan-gdpp_folder.py
    Metadata:
      Training Data: Image directory
  - Name: ldgan-gdpp_ring
    In Collection: LD-GAN
    Config: configs/ldgan/ldgan-gdpp_ring.py
    Metadata:
      Training Data: 2-D ring
  - Name: ldgan_digits
    In Collection: LD-GAN
    Config: configs/ldgan/ldgan_digits.py
    Metadata:
      Training Data: Digits
  - Name: ldgan_folder
    In Collection: LD-GAN
    Config: configs/ldgan/ldgan_folder.py
    Metadata:
      Training Data: Image directory
  - Name: ldgan_mnist
    In Collection: LD-GAN
    Config: configs/ldgan/ldgan_mnist.py
    Metadata:
      Training Data: MNIST
  - Name: ldgan_ring
    In Collection: LD-GAN
    Config: configs/ldgan/ldgan_ring.py
    Metadata:
      Training Data: 2-D ring
  - Name: ldgan_stacked-mnist
    In Collection: LD-GAN
    Config: configs/ldgan/ldgan_stacked-mnist.py
    Metadata:
      Training Data: Stacked MNIST
