"""`measure`: facts about each row's person, in windows around its index date."""
