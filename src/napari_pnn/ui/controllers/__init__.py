"""What keys and buttons do. These outlive the pages that offer them."""
