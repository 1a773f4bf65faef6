import unittest

from stats import median


class MedianTest(unittest.TestCase):
    def test_an_odd_count_gives_the_middle_value(self):
        self.assertEqual(median([9, 1, 2]), 2)

    def test_an_even_count_gives_the_mean_of_the_middle_two(self):
        self.assertEqual(median([9, 1, 2, 4]), 3)
