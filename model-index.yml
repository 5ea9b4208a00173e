Import:
  - configs/gdpp/metafile.yml
  - configs/ldgan/metafile.yml
