"""What all neural captioners share: layers, the decoder, beam search and the trainer."""
